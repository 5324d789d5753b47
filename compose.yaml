# The site on PostgreSQL and Redis, with a worker for each queue. Put POSTGRES_PASSWORD (letters and digits) in .env,
# run `docker compose up`, and read the first password in the log of `web`.

# Each service's image takes its own name, as Compose fails where several build the same one. They share every layer.
x-sightjury: &sightjury
  build: .
  pull_policy: build
  restart: unless-stopped
  init: true
  environment:
    SIGHTJURY_DATABASE_URL: postgresql://sightjury:${POSTGRES_PASSWORD:?put it in .env}@database/sightjury
    SIGHTJURY_BROKER_URL: redis://broker/0
    SIGHTJURY_PUBLIC_URL: ${SIGHTJURY_PUBLIC_URL:-}
  volumes:
    - data:/data

x-worker: &worker
  <<: *sightjury
  depends_on:
    web: {condition: service_healthy}

services:
  web:
    <<: *sightjury
    command: start --bind 0.0.0.0 --port 8000 --no-browser --workers 0 --web-processes 2
    ports:
      - 127.0.0.1:8000:8000 # for a proxy with HTTPS on the same host
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/ready/')"]
      interval: 10s
      start_period: 60s
    depends_on:
      database: {condition: service_healthy}
      broker: {condition: service_started}

  worker:
    <<: *worker
    command: worker --queues cpu

  workbench:
    <<: *worker
    command: worker --queues workbench

  # To give it a GPU, add `gpus: all`.
  gpu:
    <<: *worker
    command: worker --queues gpu

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: sightjury
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, sightjury]
      interval: 5s
    volumes:
      - database:/var/lib/postgresql/data

  broker:
    image: redis:7
    restart: unless-stopped

volumes:
  data:
  database:
