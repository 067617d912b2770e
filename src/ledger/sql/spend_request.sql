-- Approves and records every call of one request, or none of them. Returns one finding for each call. The caller holds
-- the locks.
create or replace function spend_request(turn turns, request jsonb, locked text[], active_rules text) returns jsonb
language plpgsql as $$
declare
  calls jsonb := request->'calls';
  findings jsonb := '[]';
begin
  -- Decide from the records whether a call is a retry, and overwrite any `retry_of` that the proxy sent.
  if calls @? '$[*] ? (exists(@.retry_key) || exists(@.retry_of))' then
    select jsonb_agg(c || jsonb_build_object('retry_of', first_try(turn, c, clock())) order by place) into calls
    from jsonb_array_elements(calls) with ordinality as each (c, place);
  end if;

  begin
    if request ? 'payments' then
      insert into payments (workspace, vendor, at, amount, currency, minor_units, request_id)
      select turn.workspace, p.vendor, clock(), p.amount, p.currency, p.minor_units, request->>'id'
      from jsonb_populate_recordset(null::payments, request->'payments') p
      where exists (select from jsonb_array_elements(calls) c where c ? 'rules' and c->>'retry_of' is null);
    end if;
    for place in 0 .. jsonb_array_length(calls) - 1 loop
      findings := findings || case
        -- A bundle applies as soon as it is published, even if the proxy still has an older manifest.
        when calls->place ? 'rules' and calls->place#>>'{rules,version}' is distinct from active_rules then '{"kind": "stale"}'
        else spend_call(turn, request, calls->place, locked) end;
    end loop;
    if findings @? '$[*] ? (@.kind != "policy" && @.kind != "person")' then
      raise sqlstate 'CS001';
    end if;
  exception when sqlstate 'CS001' then
    null; -- The block's writes are rolled back, so even the approved calls spend and count nothing.
  end;
  return findings;
end $$;
revoke execute on function spend_request from public;
