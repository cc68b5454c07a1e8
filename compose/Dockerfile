# Build from the repository's root: docker build -f compose/Dockerfile .
FROM python:3.11-slim AS build
RUN python -m venv /opt/onrecord
COPY . /source
RUN /opt/onrecord/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
COPY --from=build /opt/onrecord /opt/onrecord
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --no-create-home onrecord \
    && install -d -o onrecord -g onrecord -m 700 /var/lib/onrecord /etc/onrecord/bus /etc/onrecord/invitation
# `forget` rewrites a ledger through a temporary file, which belongs in the home and not in memory.
ENV PATH=/opt/onrecord/bin:$PATH ONRECORD_HOME=/var/lib/onrecord SQLITE_TMPDIR=/var/lib/onrecord
USER onrecord
ENTRYPOINT ["onrecord"]
CMD ["--help"]
