@"%~dp0runtime\python.exe" -I -m telemammo %*
