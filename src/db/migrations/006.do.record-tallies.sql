create index on records (request_id);

-- The record in brief: for each block of a workspace's rows, one line for the requests that are alike. It gives the
-- totals by day, and says where the rows that match a filter lie, in place of an index for every filter. Control writes
-- it some minutes behind the ledger, which never waits for it.
create table tallies (
  workspace text not null,
  agent_id text not null,
  -- Each gate's {requires, via, policy_id}.
  gates jsonb not null,
  day date not null,
  via text not null,
  requests integer not null,
  amount numeric,
  currency text,
  minor_units integer,
  first_seq bigint not null,
  last_seq bigint not null,
  last_at timestamptz not null,
  first_at timestamptz not null
);
create index on tallies (workspace, day);

-- Every request whose first record is at or below `seq` is in the tallies, and no other.
create table tallied (
  workspace text primary key,
  seq bigint not null
);
