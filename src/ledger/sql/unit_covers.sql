-- Whether a further call for a grant's unit stays within what the person saw. src/ledger/grants.ts writes `call`.
create or replace function unit_covers(given approvals, call jsonb) returns boolean language plpgsql stable as $$
declare
  unit jsonb := call->'unit';
begin
  return coalesce(
    call->'flags' = '[]'
    and risk_rank(call->>'risk') <= risk_rank(coalesce(given.up_to_risk, given.risk))
    and (unit->>'method', unit->>'host', unit->>'path') = (given.method, given.host, given.path)
    -- An amount that cannot be read, now or then, gives null.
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
