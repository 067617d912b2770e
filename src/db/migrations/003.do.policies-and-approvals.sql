create table policies (
  seq bigint generated always as identity,
  id text primary key,
  workspace text not null references workspaces,
  version integer not null,
  was_on boolean not null,
  accepted_gate_keys text[] not null,
  revoked_at timestamptz,
  revoked_by text references people
);
create index on policies (workspace, seq);
create trigger never_deleted before delete or truncate on policies execute function forbid_change();

create table policy_versions (
  policy_id text not null references policies,
  version integer not null,
  -- json, not jsonb, which cannot hold every string that a condition may test for.
  terms json not null,
  author_id text not null references people,
  -- What made this version, and who. A dispute makes one without changing the author.
  cause text not null,
  actor jsonb not null,
  at timestamptz not null default clock(),
  primary key (policy_id, version)
);
create trigger append_only before update or delete or truncate on policy_versions execute function forbid_change();

create table policy_proposals (
  seq bigint generated always as identity,
  id text primary key,
  workspace text not null references workspaces,
  -- As proposed. An expiry that was left out runs from the day that a person confirms it.
  terms json not null,
  why text not null,
  proposed_by jsonb not null,
  created_at timestamptz not null default clock(),
  status text not null default 'open' check (status in ('open', 'confirmed', 'declined')),
  answered_by text references people,
  answered_at timestamptz,
  policy_id text references policies
);
create index on policy_proposals (workspace, seq);

create table band_settings (
  seq bigint generated always as identity,
  id text primary key,
  workspace text not null references workspaces,
  currency text,
  skill_id text,
  requires text,
  matches text,
  bands jsonb not null,
  -- For an operation: the currency and minor units that it counted in when the bands were set.
  units jsonb,
  unique nulls not distinct (workspace, currency, skill_id, requires, matches)
);

-- Every commitment that would be made now. The transaction of any change rewrites a workspace's rows, and the ledger
-- honours no commitment that is missing here: that is the whole of "withdrawal is immediate".
create table commitments (
  workspace text not null,
  agent_id text not null,
  hash text not null,
  gate_key text not null,
  policy_id text not null references policies,
  policy_version integer not null,
  author_id text not null,
  caps jsonb not null,
  expires_at timestamptz not null,
  primary key (workspace, agent_id, hash)
);

-- A question to a person and, once it is approved, their grant.
create table approvals (
  seq bigint generated always as identity,
  id text primary key,
  workspace text not null references workspaces,
  agent_id text not null,
  turn_id text not null references turns,
  gate_key text not null,
  call_key text not null,
  unit_key text,
  skill_id text,
  requires text not null,
  matches text not null,
  covers text,
  method text not null,
  host text not null,
  path text not null,
  -- JSON as text: jsonb would respell numbers and refuses some strings.
  bound text not null,
  undeclared text not null,
  risk text not null,
  amount numeric,
  currency text,
  minor_units integer,
  reason text not null,
  why text not null,
  trial_policy_ids text[] not null,
  -- What spend rules had against it, and the keys of those rules. A grant answers these and no others.
  findings json not null default '[]',
  flags text[] not null default '{}',
  times_asked integer not null default 1,
  -- The turn that last asked again.
  last_turn_id text references turns,
  created_at timestamptz not null default clock(),
  expires_at timestamptz not null,

  status text not null default 'open' check (status in ('open', 'approved', 'declined', 'expired')),
  answered_at timestamptz,
  answered_by text references people,
  note text,
  extent text check (extent in ('call', 'unit', 'host')),
  -- Until when a decline stands, or a grant waits for its first use.
  stands_until timestamptz,

  -- The request that used the grant for the very call that was approved.
  spent_by text,
  -- From its first use, a unit or host grant belongs to one turn, or for a day to one agent key.
  holder_id text,
  held_until timestamptz
);
create unique index one_open_approval_a_call on approvals (workspace, agent_id, call_key) where status = 'open';
create index on approvals (workspace, agent_id, call_key, answered_at);
create index on approvals (workspace, agent_id, unit_key, answered_at) where extent = 'unit';
create index on approvals (workspace, seq);
create index on approvals (turn_id);
create index on approvals (last_turn_id);
create index on approvals (workspace, status, seq);
create index on approvals (workspace, requires, seq);
create index on approvals using gin (trial_policy_ids);
create index on approvals (expires_at) where status = 'open';

-- The calls that agents have lately cancelled, so that a request held at any proxy stops waiting.
create table cancellations (
  workspace text not null,
  agent_id text not null,
  call_key text not null,
  at timestamptz not null,
  primary key (workspace, agent_id, call_key)
);
