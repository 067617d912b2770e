-- Proxies no longer connect to the database. Their role belongs to the server, so it is left for the operator to drop.
drop function ledger_schema_version;
do $$ begin
  if exists (select from pg_roles where rolname = 'countersign_proxy') then
    revoke execute on function ledger_spend, ledger_settle from countersign_proxy;
  end if;
end $$;

-- Replaced whenever what a proxy has cached about the agent is out of date.
alter table current_manifests add revision uuid not null default gen_random_uuid();

-- It names a JSON-RPC call. `approvals.call_key` is something else.
alter table cancellations rename call_key to rpc_key;
