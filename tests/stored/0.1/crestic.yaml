timezone: UTC
pipelines:
  - name: p
    cron: "0 2 * * *"
    jobs:
      - { type: command, name: j, command: 'echo "$CRESTIC_SLOT" >> log; echo said; test ! -e kill || kill -9 $PPID; test ! -e fail' }
