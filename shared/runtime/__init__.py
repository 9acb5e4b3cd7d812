"""What every process needs: database, disk, worker processes, settings and command-line helpers."""
