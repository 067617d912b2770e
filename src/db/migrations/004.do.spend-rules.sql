create table rule_bundles (
  seq bigint generated always as identity,
  workspace text not null references workspaces,
  version text not null,
  content json not null,
  actor jsonb not null,
  published_at timestamptz not null default clock(),
  primary key (workspace, version)
);
create trigger append_only before update or delete or truncate on rule_bundles execute function forbid_change();

-- Card authorisations, bills and receipts, as they were posted.
create table events (
  seq bigint generated always as identity,
  workspace text not null references workspaces,
  id text not null,
  body json not null,
  -- For a receipt, the event that it belongs to.
  receipt_for text,
  -- The newest row of `payments` when it arrived. A replay under another bundle looks no further.
  horizon bigint,
  -- Its newest decision; for a receipt, the one that it brought about.
  decision_id text,
  -- Since when it has been in the queue, while it is.
  waiting_since timestamptz,
  primary key (workspace, id)
);
create index on events (workspace, seq) where receipt_for is null;
create index on events (workspace, waiting_since) where waiting_since is not null;

create table decisions (
  seq bigint generated always as identity,
  id text primary key,
  workspace text not null,
  event_id text not null,
  at timestamptz not null default clock(),
  rules_version text,
  verdict text not null,
  rationale text not null,
  findings json not null,
  evidence json not null,
  joined json not null,
  foreign key (workspace, event_id) references events,
  foreign key (workspace, rules_version) references rule_bundles
);
create index on decisions (workspace, seq);
create index on decisions (workspace, verdict, seq);
create index on decisions (workspace, event_id, seq);
create trigger append_only before update or delete or truncate on decisions execute function forbid_change();

create table reviews (
  workspace text not null,
  event_id text not null,
  decision_id text not null references decisions,
  mark text not null check (mark in ('fine', 'violation')),
  note text,
  person_id text not null references people,
  at timestamptz not null default clock(),
  primary key (workspace, event_id)
);
create trigger append_only before update or delete or truncate on reviews execute function forbid_change();

-- Each payment to a vendor, once: a request that was let out, a posted event, or both. `vendor` is a hash of the name.
create table payments (
  seq bigint generated always as identity primary key,
  workspace text not null,
  vendor text not null,
  at timestamptz not null,
  amount numeric,
  currency text,
  minor_units integer,
  request_id text,
  event_id text
);
create index on payments (workspace, vendor, at);
create index on payments (request_id) where request_id is not null;

-- Rows to lock. Advisory locks would do, but a batch of events could use up the server's supply of them.
create table vendors (
  workspace text not null,
  vendor text not null,
  primary key (workspace, vendor)
);

-- Whoever counts a vendor's payments holds this lock first, and counts in a later statement. Always in one order.
create function lock_vendors(of_workspace text, names text[]) returns void language plpgsql as $$
begin
  insert into vendors select distinct of_workspace, unnest(names) order by 2
  on conflict (workspace, vendor) do update set vendor = excluded.vendor where false;
end $$;

-- A vendor's payments in the days up to a moment, added up by currency. Both ends are inside.
create function vendor_window(of_workspace text, of_vendor text, moment timestamptz, days integer) returns jsonb
language plpgsql stable as $$
begin
  return (select coalesce(jsonb_agg(sums), '[]') from (
    select count(*), sum(amount)::text as amount, currency, minor_units from payments
    where workspace = of_workspace and vendor = of_vendor and at between moment - make_interval(hours => 24 * days) and moment
    group by currency, minor_units) as sums);
end $$;

revoke execute on function lock_vendors, vendor_window from public;
