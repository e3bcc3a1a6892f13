x-steward: &steward
  build: .
  restart: unless-stopped
  init: true
  env_file:
    - path: .env
      required: false
  volumes:
    - home:/data
  mem_limit: 1g
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Docker's default keeps every line for ever.
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

services:
  steward: *steward
  # Only with `--profile console`, since it needs STEWARD_WEB_TOKEN in .env.
  console:
    <<: *steward
    profiles: [console]
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:8470:8470"]
    depends_on: [steward]
    healthcheck: {disable: true}

volumes:
  home:
