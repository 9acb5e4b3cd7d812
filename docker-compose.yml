# A hub on PostgreSQL and an object store. docs/admin.md says how to write the .env that it needs.
name: telemammo

services:
  hub:
    build: .
    init: true
    restart: unless-stopped
    ports:
      - "8443:8443"
      # Nothing listens on these until [dicom] in settings.toml has a caller.
      - "11112:11112"
      - "2762:2762"
    environment:
      TELEMAMMO_URL: ${HUB_URL:?the address that clinics dial, such as https://hub.example.org:8443}
      TELEMAMMO_DATABASE_URL: postgresql://telemammo:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@postgres/telemammo
      TELEMAMMO_S3__ENDPOINT: http://objects:8333
      TELEMAMMO_S3__BUCKET: telemammo
      TELEMAMMO_S3__ACCESS_KEY: telemammo
      TELEMAMMO_S3__SECRET_KEY: ${S3_SECRET_KEY:?make one with openssl rand -hex 24}
    volumes:
      - hub:/data
      - ${BACKUP_DIR:-backup}:/backup
    networks: [default, storage]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      postgres:
        condition: service_healthy
      objects-setup:
        condition: service_completed_successfully

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: telemammo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [storage]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=telemammo]
      interval: 5s
      start_period: 60s

  objects:
    image: &seaweedfs chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for a key, so the others stay on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: telemammo
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?make one with openssl rand -hex 24}
    volumes:
      - objects:/data
    networks: [storage]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s

  # Unless told to, SeaweedFS confirms an object before it is on disk. It makes the bucket at the first upload.
  objects-setup:
    image: *seaweedfs
    network_mode: service:objects
    # `weed shell` exits with 0 after an error, so the setting is read back.
    entrypoint:
      - sh
      - -c
      - |
        echo 'fs.configure -locationPrefix=/buckets/ -fsync -apply' | weed shell -master=127.0.0.1:9333
        echo fs.configure | weed shell -master=127.0.0.1:9333 | tr -d ' \n' | grep '"/buckets/"[^}]*"fsync":true'
    depends_on:
      objects:
        condition: service_healthy

networks:
  storage:
    internal: true

volumes:
  hub:
  backup:
  postgres:
  objects:
