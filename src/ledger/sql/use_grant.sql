-- Marks a person's grant as used by this request. A grant that never expires is not tied to a turn.
create or replace function use_grant(given approvals, turn turns, call jsonb, request_id text, moment timestamptz)
returns void language plpgsql as $$
begin
  if given.extent <> 'host' and given.call_key = call->>'key' and given.spent_by is null then
    update approvals set spent_by = request_id where id = given.id;
  end if;
  if given.extent <> 'call' and given.holder_id is null and isfinite(given.stands_until) then
    update approvals
    set holder_id = case given.extent when 'host' then coalesce(turn.key_id, turn.id) else turn.id end,
        held_until = moment + interval '24 hours'
    where id = given.id;
  end if;
end $$;
revoke execute on function use_grant from public;
