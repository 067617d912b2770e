-- The tallies now keep each act and each result apart. They are only a summary of the records, so control builds them
-- again. Until it has, totals are read from the records themselves.
drop table tallies;
delete from tallied;

-- For each block of a workspace's records, one line for those that are alike. src/control/records/tallies.ts describes
-- the columns.
create table tallies (
  workspace text not null,
  block int8range not null,
  agent_id text not null,
  day date not null,
  via text not null,
  gate jsonb not null,
  earlier jsonb not null,
  twins jsonb not null,
  is_retry boolean not null,
  currency text,
  minor_units integer,
  unsettled_id text,
  records integer not null,
  amount numeric,
  first_seq bigint not null,
  last_seq bigint not null,
  first_at timestamptz not null,
  last_at timestamptz not null
);
create index on tallies (workspace, day);
create index on tallies (workspace) where unsettled_id is not null;
