# A pipeline that needs nothing installed.
#
#   crestic -c examples/crestic.yaml exec-pipeline hello    runs it now
#   crestic -c examples/crestic.yaml install-units          runs it every five minutes
#   crestic -c examples/crestic.yaml uninstall-units        stops that
pipelines:
  - name: hello
    cron: "*/5 * * * *"
    timeout: 1m
    # healthcheck_url: https://hc-ping.com/YOUR-UUID
    hooks:
      failure: 'echo "it went wrong: $CRESTIC_ERROR" >&2'
    jobs:
      - type: command
        name: greet
        command: echo "Hello from crestic, for the slot ${CRESTIC_SLOT:-(none, run by hand)}"
      - type: command
        name: disk
        command: [df, -h, /]
