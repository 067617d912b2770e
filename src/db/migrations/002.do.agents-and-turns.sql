create table skill_versions (
  seq bigint generated always as identity,
  -- A workspace's name, or '' for the operator.
  owner text not null,
  skill_id text not null,
  version text not null,
  content json not null,
  -- A workspace's skill as it was written, for editing. The operator has the files of the others.
  files json,
  actor jsonb not null,
  published_at timestamptz not null default clock(),
  primary key (owner, skill_id, version)
);
create trigger append_only before update or delete or truncate on skill_versions execute function forbid_change();

-- A workspace's own skills and agents. The operator's are in deployment.operator.
create table workspace_skills (
  workspace text not null references workspaces,
  id text not null,
  version text not null,
  primary key (workspace, id),
  foreign key (workspace, id, version) references skill_versions
);

create table workspace_agents (
  workspace text not null references workspaces,
  id text not null,
  settings jsonb not null,
  primary key (workspace, id)
);

create table agent_versions (
  seq bigint generated always as identity primary key,
  workspace text not null references workspaces,
  agent_id text not null,
  version integer not null,
  settings jsonb not null,
  actor jsonb not null,
  at timestamptz not null default clock(),
  unique (workspace, agent_id, version)
);
create trigger append_only before update or delete or truncate on agent_versions execute function forbid_change();

-- The body is text, since the root is the hash of these very bytes.
create table manifests (
  root text primary key,
  body text not null,
  -- When the sweep found that no agent and no turn has it.
  unused_since timestamptz
);

-- The manifest that each agent would be given now. An agent with no row here has no turn that counts.
create table current_manifests (
  workspace text not null references workspaces,
  agent_id text not null,
  root text not null references manifests,
  primary key (workspace, agent_id)
);

create table agent_keys (
  seq bigint generated always as identity,
  id text primary key,
  workspace text not null references workspaces,
  agent_id text not null,
  secret_hash text unique,
  -- namespace/name. Kubernetes vouches for its pods, so such a key has no secret.
  service_account text,
  -- A run's key stands only while the holder of this token keeps putting off its lapse.
  holder_hash text,
  lapses_at timestamptz,
  created_at timestamptz not null default clock(),
  revoked_at timestamptz,
  check ((secret_hash is null) <> (service_account is null))
);
create unique index one_agent_a_service_account on agent_keys (service_account) where revoked_at is null;

create table turns (
  seq bigint generated always as identity,
  id text primary key,
  workspace text not null references workspaces,
  agent_id text not null,
  session_id text,
  -- A key's turn follows its agent's current manifest. Any other has a root of its own, which only ever narrows.
  key_id text references agent_keys,
  root text references manifests,
  proof text not null,
  token_seconds integer not null,
  opened_at timestamptz not null default clock(),
  ends_by timestamptz not null,
  ended_at timestamptz,
  -- The sweep found that a record or an approval names it, and need not look again.
  is_kept boolean not null default false,
  check ((key_id is null) <> (root is null))
);
create unique index one_current_turn_a_key on turns (key_id) where ended_at is null and key_id is not null;
create index on turns (workspace, seq);
create index on turns (root) where root is not null;
create index on turns (ends_by) where not is_kept;
