services:
  steward:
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

volumes:
  home:
