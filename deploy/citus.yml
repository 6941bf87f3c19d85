# Replaces Postgres with a Citus coordinator and two workers:
#   docker compose -f docker-compose.yml -f deploy/citus.yml up -d
name: flightreel-citus

x-node: &node
  image: citusdata/citus:13.2.0
  restart: unless-stopped
  shm_size: 256mb
  environment: &login
    POSTGRES_USER: flightreel
    POSTGRES_DB: flightreel
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a random POSTGRES_PASSWORD in .env}
    # What the nodes sign in to each other with.
    PGPASSWORD: ${POSTGRES_PASSWORD:?put a random POSTGRES_PASSWORD in .env}
  healthcheck:
    test: [CMD, pg_isready, --host=127.0.0.1, --username=flightreel]
    interval: 5s
    start_period: 60s

services:
  db: *node
  worker1:
    <<: *node
    volumes: ["worker1:/var/lib/postgresql/data"]
  worker2:
    <<: *node
    volumes: ["worker2:/var/lib/postgresql/data"]

  # This and the next run at every start, and change nothing after the first.
  add-workers:
    image: citusdata/citus:13.2.0
    environment: *login
    depends_on:
      db: {condition: service_healthy}
      worker1: {condition: service_healthy}
      worker2: {condition: service_healthy}
    healthcheck: {disable: true}
    entrypoint:
      - psql
      - postgresql://flightreel@db/flightreel
      - --set=ON_ERROR_STOP=1
      - --command=SELECT citus_set_coordinator_host('db', 5432)
      - --command=SELECT citus_add_node('worker1', 5432)
      - --command=SELECT citus_add_node('worker2', 5432)

  distribute:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    environment:
      <<: *login
      FLIGHTREEL_DB: postgresql://flightreel@db/flightreel
    depends_on:
      add-workers: {condition: service_completed_successfully}
    healthcheck: {disable: true}
    command: [flightreel, db, distribute]

  server:
    depends_on:
      distribute: {condition: service_completed_successfully}

volumes:
  worker1:
  worker2:
