# What the documentation of the postgres image says that its entry point does.
set -eu
if [ ! -s "$PGDATA/PG_VERSION" ]; then
    initdb --username=postgres --pwfile="$POSTGRES_PASSWORD_FILE" --encoding=UTF8 --no-sync
    echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"
    pg_ctl start --wait -o "-c listen_addresses=''"
    for file in /docker-entrypoint-initdb.d/*.sql; do
        psql --set ON_ERROR_STOP=1 --username postgres --file "$file"
    done
    pg_ctl stop --wait
fi
exec "$@" -c "listen_addresses=*" -c fsync=off
