-- Functions run as their owner with public on their path, so nobody else may put anything there.
revoke create on schema public from public;

-- The one clock that every expiry and every cap's day is read from.
create function clock() returns timestamptz language sql volatile as 'select clock_timestamp()';

create function forbid_change() returns trigger language plpgsql as $$
begin
  raise exception '% is append-only', tg_table_name;
end $$;

-- What the operator's files last said. Replicas read it from here, so they agree in the middle of a rollout.
create table deployment (
  only_row boolean primary key default true check (only_row),
  signing_key jsonb not null,
  operator jsonb
);

-- The public halves of earlier signing keys, which are honoured while a turn that they signed for may still run.
create table retired_signing_keys (
  public_key jsonb primary key,
  honoured_until timestamptz not null
);

create table workspaces (
  name text primary key,
  -- False once the operator's file stops naming it. Its rows are kept.
  declared boolean not null default true,
  auto_approve_max_risk text,
  high_risk_role_ids text[] not null default '{}',
  -- The active bundle of spend rules.
  rules_version text
);

create table people (
  id text primary key,
  email text not null unique,
  password_hash text
);

create table roles (
  seq bigint generated always as identity,
  workspace text not null references workspaces,
  id text not null,
  authorities text[] not null,
  primary key (workspace, id)
);

-- Someone who leaves keeps their row, with no roles, so that what they answered or set still has a name on it.
-- So does someone who is invited and has not yet accepted.
create table members (
  seq bigint generated always as identity,
  workspace text not null references workspaces,
  person_id text not null references people,
  name text not null,
  role_ids text[] not null,
  primary key (workspace, person_id)
);
create index on members (person_id);

create table invitations (
  secret_hash text primary key,
  workspace text not null,
  person_id text not null,
  role_ids text[] not null,
  expires_at timestamptz not null,
  unique (workspace, person_id),
  foreign key (workspace, person_id) references members
);

create table sessions (
  secret_hash text primary key,
  person_id text not null references people,
  -- A link is traded for a cookie once.
  kind text not null check (kind in ('cookie', 'link')),
  expires_at timestamptz not null
);
create index on sessions (person_id);

create table sign_in_attempts (
  subject_hash text primary key,
  attempts integer not null,
  resets_at timestamptz not null
);

create table api_keys (
  seq bigint generated always as identity,
  id text primary key,
  workspace text not null references workspaces,
  name text not null,
  authorities text[] not null,
  secret_hash text not null unique,
  created_at timestamptz not null default clock(),
  revoked_at timestamptz
);

create table audit_log (
  seq bigint generated always as identity primary key,
  workspace text not null references workspaces,
  at timestamptz not null default clock(),
  actor jsonb not null,
  action text not null,
  subject_id text not null,
  detail json not null
);
create index on audit_log (workspace, seq);
create trigger append_only before update or delete or truncate on audit_log execute function forbid_change();

create function person(workspace text, person_id text) returns jsonb language sql stable as $$
  select jsonb_build_object('id', p.id, 'email', p.email, 'name', m.name)
  from members m join people p on p.id = m.person_id
  where m.workspace = $1 and m.person_id = $2
$$;
