-- A `countersign login` that nobody has confirmed yet. Confirming it makes its secret that of a session.
create table logins (
  secret_hash text primary key,
  code_hash text not null unique,
  address_hash text not null,
  expires_at timestamptz not null
);

alter table sessions drop constraint sessions_kind_check;
alter table sessions add constraint sessions_kind_check check (kind in ('cookie', 'link', 'command_line'));
-- A command line's session ends with the browser's session that confirmed it.
alter table sessions add confirmed_by text references sessions on delete cascade;
create index on sessions (confirmed_by);
