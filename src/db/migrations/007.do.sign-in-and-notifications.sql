-- Someone who uses single sign-on has no password, so the provider always has the last word on whether they get in.
alter table people
  add sso_issuer text,
  add sso_subject text,
  add unique (sso_issuer, sso_subject),
  add check (sso_subject is null or password_hash is null);

-- The roles came from the provider's groups, and so go when no group gives them.
alter table members add from_groups boolean not null default false;

alter table sessions add via text not null default 'password' check (via in ('password', 'link', 'sso'));

-- Notifications still to be sent. A row names its channel, and never holds an address or a secret.
create table outbox (
  seq bigint generated always as identity primary key,
  id text not null default 'msg_' || replace(gen_random_uuid()::text, '-', ''),
  workspace text not null,
  channel text not null,
  kind text not null,
  subject_id text not null,
  title text not null,
  amount numeric,
  currency text,
  minor_units integer,
  created_at timestamptz not null default clock(),
  attempts integer not null default 0,
  due_at timestamptz not null default clock()
);
create index on outbox (workspace, channel, (kind = 'event'), seq);

-- Waiting gates are worked out, not stored. These are the ones that were waiting after the last change.
create table announced_gates (
  workspace text not null,
  policy_id text not null,
  gate_key text not null,
  primary key (workspace, policy_id, gate_key)
);
