# The Python that constraints.txt was tested with.
FROM python:3.11-slim AS build
RUN python -m venv /opt/telemammo
COPY . /source
# A hub shows no window and runs no CAD.
RUN /opt/telemammo/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[cluster]" \
    && /opt/telemammo/bin/pip uninstall -y pyside6-essentials shiboken6 onnxruntime

FROM python:3.11-slim
COPY --from=build /opt/telemammo /opt/telemammo
RUN useradd --system --uid 10001 telemammo && install -d -o telemammo -m 700 /data /backup
# The data folder is then /data/telemammo/hub, for `docker compose exec` too.
ENV PATH=/opt/telemammo/bin:$PATH XDG_DATA_HOME=/data PYTHONUNBUFFERED=1
USER 10001
VOLUME /data /backup
# HTTPS, DICOM, and DICOM over TLS.
EXPOSE 8443 11112 2762
# The hub is asking itself, so the certificate needs no check.
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-c", \
    "import httpx; httpx.get('https://127.0.0.1:8443/ready', verify=False, trust_env=False).raise_for_status()"]
CMD ["telemammo", "hub", "serve"]
