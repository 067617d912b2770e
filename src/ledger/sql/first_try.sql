-- Returns the id of the record that a call is a retry of, if any. An attempt that was not sent does not count, because
-- its grant has been restored. The caller holds the retry key's lock.
create or replace function first_try(turn turns, call jsonb, moment timestamptz) returns text language sql stable as $$
  select r.id from records r
  where r.retry_key = call->>'retry_key' and r.retry_of is null and r.turn_id = turn.id
    and r.at between moment - interval '10 minutes' and moment + interval '1 minute'
    and (select count(*) from records again where again.retry_key = r.retry_key and again.retry_of = r.id) < 3
    and not exists (select from outcomes o where o.request_id = r.request_id and o.outcome = 'not_sent')
    and (r.policy_id is null or (r.policy_id, r.policy_version) in (
      select policy_id, policy_version from commitment_for(turn, call, moment)))
  order by r.seq desc limit 1
$$;
revoke execute on function first_try from public;
