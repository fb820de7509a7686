# Nightly backups to a local disk, a copy off site, and slow upkeep once a week.
#
#   crestic validate          find mistakes
#   crestic backup --all      run the backups now
#   crestic install-units     run them on schedule from now on

repositories:
  local:
    path: /mnt/backup/restic              # created by the first backup, and never again
    password_command: cat ~/.config/crestic/local.password
    forget_options:                       # applied after each job, to that job's snapshots
      keep-daily: 7
      keep-weekly: 4
      keep-monthly: 12

  offsite:
    path: s3:s3.example.com/my-backups    # jobs on a remote repository retry by default
    password_command: pass show restic/offsite | head -n 1
    env_file: ~/.config/crestic/s3.env    # AWS_ACCESS_KEY_ID=… and AWS_SECRET_ACCESS_KEY=…
    forget_options:
      keep-daily: 30
      keep-monthly: 24

pipelines:
  - name: nightly
    cron: "0 2 * * *"
    # healthcheck_url: https://hc-ping.com/YOUR-UUID
    hooks:
      failure:
        - logger -t crestic "$CRESTIC_PIPELINE_NAME failed - $CRESTIC_ERROR"
    jobs:
      - type: backup
        name: documents
        from: [~/Documents, ~/Pictures]   # a missing or suddenly empty folder fails the job
        to: local
        check: false                      # left to the weekly pipeline
        options:                          # any flag of `restic backup`
          tag: [documents]
          exclude: ["*.tmp", .cache]
          one-file-system: true

      - type: backup
        name: database
        stdin_command: pg_dump app        # no snapshot is made if the dump fails
        stdin_filename: app.sql
        to: local
        check: false

      - type: copy
        name: offsite
        from: local
        to: offsite
        check: false

  - name: upkeep
    cron: "0 4 * * sun"
    jobs:
      - { type: prune, name: prune-local, to: local }
      - { type: check, name: check-local, to: local, options: { read-data-subset: 10% } }
      - { type: prune, name: prune-offsite, to: offsite }
      - { type: check, name: check-offsite, to: offsite }
