# From the repository's root: docker build -f deploy/Dockerfile -t livefactors:0.2.0 .
FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY livefactors livefactors
COPY producer producer
COPY worker worker
RUN python -m venv /opt/livefactors
RUN /opt/livefactors/bin/pip install --no-cache-dir .

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home livefactors
COPY --from=build /opt/livefactors /opt/livefactors
# numba keeps its compiled code in /tmp, so the rest of the file system can be read-only.
ENV PATH=/opt/livefactors/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba \
    LIVEFACTORS_METRICS_HOST=0.0.0.0
USER 10001
WORKDIR /home/livefactors
EXPOSE 8000 9464
ENTRYPOINT ["livefactors"]
CMD ["worker"]
