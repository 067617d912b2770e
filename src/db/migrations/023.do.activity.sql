-- What each agent has done lately, as proxies count it. It is a best effort, and no part of the record.
create table activity (
  seq bigint generated always as identity primary key,
  workspace text not null references workspaces,
  agent_id text not null,
  kind text not null,
  host text not null,
  method text not null,
  -- With its ids replaced.
  path text not null,
  decision text not null,
  -- A refusal's code, or empty.
  code text not null,
  count bigint not null,
  -- Not indexed, so that adding to a line's count leaves the indexes alone.
  last_at timestamptz not null,
  unique (workspace, agent_id, kind, host, method, path, decision, code)
);

-- When this name was last given. A proxy may still hold counts from before that, which are another agent's.
alter table current_names add since timestamptz not null default '-infinity';
alter table current_names alter since set default clock();
