services:
  main:
    # The clock runs until the log is collected, which is after this has stopped.
    stop_signal: SIGKILL
  # It shares the agent's localhost, but neither its files nor its processes.
  api:
    build:
      context: ./api
    command: ["python3", "-m", "contractbench.integrations.harbor.server"]
    network_mode: service:main
    depends_on:
      - main
