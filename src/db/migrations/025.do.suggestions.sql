-- Suggested policies are worked out from people's answers and are not stored. Only their dismissal is.
create table dismissed_suggestions (
  workspace text not null references workspaces,
  -- Stands for one agent and one operation.
  subject text not null,
  at timestamptz not null,
  primary key (workspace, subject)
);

create index on approvals (workspace, answered_at) include (agent_id, requires, status) where answered_at is not null;
