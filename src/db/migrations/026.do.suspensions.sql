-- An emergency stop. It refers to an agent by name alone, so it also holds for a later agent of that name.
create table suspensions (
  workspace text not null references workspaces,
  -- Null for every agent of the workspace.
  agent_id text,
  reason text,
  actor jsonb not null,
  at timestamptz not null default clock()
);
create unique index one_suspension_each on suspensions (workspace, coalesce(agent_id, ''));
