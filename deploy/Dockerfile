# From the repository's root: docker build -f deploy/Dockerfile -t flightreel .
FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/flightreel \
 && /opt/flightreel/bin/pip install --no-cache-dir --constraint constraints.txt '.[server]'

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /data --create-home flightreel
COPY --from=build /opt/flightreel /opt/flightreel
ENV PATH=/opt/flightreel/bin:$PATH \
    FLIGHTREEL_HOST=0.0.0.0 \
    FLIGHTREEL_DB=sqlite:////data/flightreel.db
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 4380
HEALTHCHECK --interval=10s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 4380); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["flightreel", "serve"]
