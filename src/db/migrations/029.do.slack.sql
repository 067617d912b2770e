-- The Slack user who answers as a person. A user's id is unique only within its Slack team.
create table slack_links (
  workspace text not null,
  person_id text not null,
  team_id text not null,
  user_id text not null,
  team_name text not null,
  user_name text not null,
  linked_at timestamptz not null default clock(),
  primary key (workspace, person_id),
  unique (workspace, team_id, user_id),
  foreign key (workspace, person_id) references members
);

-- A link that a person has started. slack_user is whoever entered its code in Slack, and has yet to be confirmed.
create table slack_link_codes (
  workspace text not null,
  person_id text not null,
  code_hash text not null unique,
  expires_at timestamptz not null,
  slack_user jsonb,
  primary key (workspace, person_id),
  foreign key (workspace, person_id) references members
);

-- The messages that show approvals in Slack.
create table slack_messages (
  workspace text not null,
  channel_id text not null,
  ts text not null,
  approval_id text not null references approvals on delete cascade,
  -- Hashes of the approval's state when the message was last built, and of the message that Slack has.
  state text not null,
  content text not null,
  -- Slack refused the whole request, so the message has only a link.
  is_refused boolean not null,
  -- The approval can no longer change, or the message can no longer be updated.
  is_final boolean not null default false,
  -- When to build it again even if its state is the same.
  rebuild_at timestamptz,
  claimed_until timestamptz not null default 'epoch',
  primary key (workspace, channel_id, ts)
);
create index on slack_messages (workspace) where not is_final;
create index on slack_messages (approval_id);
