# One hospital's node. Copy this file to an empty folder as compose.yml, and put the hub's kit in
# kit/ and the table in data/. "Add a site" in docs/operations.md gives the steps.
name: feddag-site

services:
  site:
    image: ${SITE_IMAGE:-feddag-client:0.3.0}
    read_only: true
    tmpfs: ["/tmp:mode=1777"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    group_add: ["${HOST_GID:-10001}"]
    init: true
    restart: unless-stopped
    logging:
      driver: local  # rotates
    env_file:
      - {path: kit/site.env, required: false}  # the key is made before the kit arrives
    environment:
      FEDERATED_DATA_PATH: /data/${SITE_FILE:-site.csv}
      FEDDAG_CA_FILE: /kit/ca.crt
      FEDDAG_POLICY_FILE: /kit/policy.toml
      HTTPS_PROXY:
    # Folders, since a container would not see a single file being replaced.
    volumes:
      - ./data:/data:ro
      - ./kit:/kit:ro
      - state:/var/lib/feddag

volumes:
  state:
