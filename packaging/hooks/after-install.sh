# shellcheck shell=sh
# The reload runs the generator, and the watcher then starts the timers. Running jobs are left alone.
for_each_manager systemctl daemon-reload
for_each_manager systemctl start crestic-conf.d.path crestic-conf.d.service
