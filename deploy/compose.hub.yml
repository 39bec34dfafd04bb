# Laid over docker-compose.yml, this gives a real hub: no simulated sites, and volumes of its own.
#
#   COMPOSE_FILE=docker-compose.yml:deploy/compose.hub.yml
name: feddag-hub

services:
  gateway:
    networks: !override [outside, fleet]
  tables: &left-out {profiles: [demo]}
  site-1: *left-out
  site-2: *left-out
  site-3: *left-out
  demo: *left-out
  after-demo: *left-out
