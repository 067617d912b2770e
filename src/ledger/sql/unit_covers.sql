-- Returns whether another call under a unit grant stays within what the approver saw. src/ledger/grants.ts builds
-- `call`.
create or replace function unit_covers(given approvals, call jsonb) returns boolean language plpgsql stable as $$
declare
  unit jsonb := call->'unit';
begin
  return coalesce(
    call->'flags' = '[]'
    and risk_rank(call->>'risk') <= risk_rank(coalesce(given.up_to_risk, given.risk))
    and (unit->>'method', unit->>'host', unit->>'path') = (given.method, given.host, given.path)
    -- If either this call's amount or the approved amount is unreadable, the grant does not cover the call.
    and (not unit ? 'amount' or (given.amount is not null
      and (unit->>'amount')::numeric between least(given.amount, 0) and coalesce(given.up_to, greatest(given.amount, 0))))
    and not exists (
      select from (
        select *, false as may_fall from fields_of(unit->>'same')
        union all select *, true from fields_of(unit->>'at_most')) as sent
      left join fields_of(given.bound) as seen using (name)
      where case when may_fall and sent.value ~ '^\d{1,30}$' and seen.value ~ '^\d{1,30}$'
        then sent.value::numeric > seen.value::numeric
        else sent.value <> coalesce(seen.value, 'null') end),
    false);
end $$;
revoke execute on function unit_covers from public;
