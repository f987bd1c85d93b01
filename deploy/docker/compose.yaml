# Name the service that a machine should run: the coordinator, or the worker that fits its GPU.
# docs/guides/farm.md has the steps.

name: opfarm

x-opfarm: &opfarm
  image: opfarm
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
  init: true
  # Docker cannot spare status 2, but waits ever longer between tries. `on-failure` would not outlast a reboot.
  restart: unless-stopped
  stop_grace_period: 40s

x-worker: &worker
  <<: *opfarm
  command: [work]
  volumes: ["worker:/var/lib/opfarm"]

services:
  coordinator:
    <<: *opfarm
    profiles: [coordinator]
    # OPFARM_HOST is the name by which workers reach the Docker host.
    command: [serve, --listen, "0.0.0.0:8470", --advertise, "${OPFARM_HOST:-}"]
    ports: ["8470:8470", "8471:8471"]
    volumes: ["coordinator:/var/lib/opfarm"]

  worker-cpu:
    <<: *worker
    profiles: [cpu]

  # Needs the NVIDIA Container Toolkit on the host.
  worker-nvidia:
    <<: *worker
    profiles: [nvidia]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu, graphics, utility] }

  # AMD and Intel. RENDER_GID is what `stat -c %g /dev/dri/renderD128` prints on the host.
  worker-dri:
    <<: *worker
    profiles: [dri]
    devices: ["/dev/dri:/dev/dri"]
    group_add: ["${RENDER_GID:-video}"]

volumes:
  coordinator:
  worker:
