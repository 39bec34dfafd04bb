-- Run once, on an empty data folder. The API's role is no superuser; CREATEROLE lets
-- `feddag migrate` make the dashboards' read-only role.
\set password `cat /secrets/database-password`
CREATE ROLE feddag LOGIN CREATEROLE PASSWORD :'password';
CREATE DATABASE feddag OWNER feddag;
