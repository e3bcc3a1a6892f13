FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/steward
# The pinned dependencies come first, so that a change of code does not fetch them again.
COPY requirements.txt .
RUN /opt/steward/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/steward/bin/pip install --no-cache-dir --no-deps . && /opt/steward/bin/pip check

FROM python:3.11-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home steward \
    && install --directory --owner steward --group steward /data
COPY --from=build /opt/steward /opt/steward
ENV PATH=/opt/steward/bin:$PATH STEWARD_HOME=/data PYTHONUNBUFFERED=1
USER steward
WORKDIR /data
VOLUME /data
# Healthy means that ticks and steps are completing. A dead news feed does not count against it.
HEALTHCHECK --interval=2m --timeout=1m --start-period=2m CMD ["steward", "status", "--liveness"]
ENTRYPOINT ["steward"]
CMD ["run"]
