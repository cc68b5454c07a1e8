# A whole fleet on one machine: a three-node bus, the central services and one host. See docs/fleet.md.
#   docker compose -f compose/compose.yaml up --build --detach
name: onrecord

x-onrecord: &onrecord
  build:
    context: ..
    dockerfile: compose/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [bus]

x-after-setup: &after-setup
  restart: unless-stopped
  depends_on:
    setup:
      condition: service_completed_successfully

x-central: &central
  <<: [*onrecord, *after-setup]
  volumes: ["central:/var/lib/onrecord"]

x-nats: &nats
  <<: *after-setup
  # Clusters of 2.10.20 to 2.10.22 could lose a stream when a server was killed.
  image: nats:2.10.26-alpine
  working_dir: /data
  networks: [bus]

services:
  # Makes the key, the passwords and each server's configuration. Later runs keep the key and the passwords.
  setup:
    <<: *onrecord
    environment:
      ONRECORD_HOST: central
    entrypoint: [sh, -ec]
    command:
      - |
        onrecord fleet init nats-1:4222 nats-2:4222 nats-3:4222 --no-tls --out /etc/onrecord/bus
        onrecord fleet add edge-1 --out /etc/onrecord/invitation
    volumes:
      - central:/var/lib/onrecord
      - bus-config:/etc/onrecord/bus
      - invitation:/etc/onrecord/invitation

  nats-1:
    <<: *nats
    command: [nats-server, -c, /etc/onrecord/bus/nats-1.conf]
    volumes: ["bus-config:/etc/onrecord/bus:ro", "nats-1:/data"]
  nats-2:
    <<: *nats
    command: [nats-server, -c, /etc/onrecord/bus/nats-2.conf]
    volumes: ["bus-config:/etc/onrecord/bus:ro", "nats-2:/data"]
  nats-3:
    <<: *nats
    command: [nats-server, -c, /etc/onrecord/bus/nats-3.conf]
    volumes: ["bus-config:/etc/onrecord/bus:ro", "nats-3:/data"]

  aggregator:
    <<: *central
    command: [serve, aggregator]
  gate:
    <<: *central
    command: [serve, gate]
  # The central home is a host too: its grader publishes the operator's facts and probe scores.
  grader:
    <<: *central
    command: [serve, grader]

  edge-1:
    <<: [*onrecord, *after-setup]
    entrypoint: [sh, -ec]
    command:
      - |
        onrecord join /etc/onrecord/invitation/edge-1.json --offline
        exec onrecord serve grader
    volumes:
      - edge-1:/var/lib/onrecord
      - invitation:/etc/onrecord/invitation:ro

networks:
  # Passwords cross it in the clear, so nothing outside can reach it.
  bus:
    internal: true

volumes:
  central:
  edge-1:
  bus-config:
  invitation:
  nats-1:
  nats-2:
  nats-3:
