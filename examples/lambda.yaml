# A local EventBridge. In the functions' project, start `cargo lambda watch`. Then either
#   crestic run --config lambda.yaml             to schedule them in this terminal, or
#   crestic install-units --config lambda.yaml   to have timers do it.
timezone: Europe/Berlin

pipelines:
  # With no payload, the function gets an EventBridge scheduled event.
  - name: heartbeat
    cron: "*/30 * * * * *"
    catch_up: none
    overlap: skip
    jobs:
      - { type: lambda, function: heartbeat, timeout: 10s }

  - name: report
    cron: "0 9 * * MON-FRI"
    jobs:
      - type: lambda
        name: collect
        function: collect
        endpoint: http://127.0.0.1:9001
        payload:
          json: { period: yesterday, regions: [eu, us] }
        retries: 2
      - type: lambda
        name: send
        function: send-report
        payload: { generate_eventbridge_scheduled_event: true }

  # Has no schedule: `crestic exec-pipeline smoke-test` calls the function that is deployed on AWS.
  - name: smoke-test
    jobs:
      - type: lambda
        function: heartbeat
        backend: cargo-lambda
        args: [--remote, --profile, staging]
