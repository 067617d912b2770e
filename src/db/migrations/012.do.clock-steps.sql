-- A record's time can be wrong, so a policy's newest totals are those with the highest `seq`.
create index on records (policy_id, seq) where policy_id is not null;

-- A row says that the clock was found behind a policy's newest record. Between two rows, that policy's times only rise.
create table clock_steps (
  policy_id text not null,
  through_seq bigint not null,
  through_at timestamptz not null,
  noticed_at timestamptz not null,
  -- A day has passed since, so the records up to `through_seq` count no more, whatever times they carry.
  is_past boolean not null default false,
  primary key (policy_id, through_seq)
);

-- When the clock was first found behind a request's payment.
alter table payments add noticed_at timestamptz;
create index on payments (at) where request_id is not null;

-- The answers that the sweep has yet to write off.
create index on approvals (stands_until) where stands_until > 'epoch';
create index on approvals (held_until) where held_until > 'epoch';
