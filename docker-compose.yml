# Postgres and the server. Settings come from .env: see docs/deployment.md.
name: flightreel

services:
  db:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: flightreel
      POSTGRES_DB: flightreel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a random POSTGRES_PASSWORD in .env}
    volumes:
      - db:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that only initialises the database also answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=flightreel]
      interval: 5s
      start_period: 60s

  server:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    depends_on:
      db:
        condition: service_healthy
    ports:
      # Plain HTTP, so only for this machine's proxy.
      - ${FLIGHTREEL_PUBLISH:-127.0.0.1:4380}:4380
    environment:
      FLIGHTREEL_DB: postgresql://flightreel@db/flightreel
      PGPASSWORD: ${POSTGRES_PASSWORD:?put a random POSTGRES_PASSWORD in .env}
      # Each of these is passed on if it is set.
      FLIGHTREEL_PUBLIC_URL:
      FLIGHTREEL_WORKERS:
      FLIGHTREEL_RETENTION_AGE:
      FLIGHTREEL_RETENTION_SIZE:
      FLIGHTREEL_LOG_FORMAT:
      FLIGHTREEL_LOG_LEVEL:
      FLIGHTREEL_OIDC_ISSUER:
      FLIGHTREEL_OIDC_CLIENT_ID:
      FLIGHTREEL_OIDC_CLIENT_SECRET:
      FLIGHTREEL_OIDC_DOMAINS:
      FLIGHTREEL_OIDC_ROLE:
      FLIGHTREEL_OIDC_TRUST_EMAIL:
      FORWARDED_ALLOW_IPS:
    healthcheck:
      # The image's own check, of /readyz.
      interval: 5s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s

volumes:
  db:
