-- What a policy's meters have counted in the last 24 hours, as text, which JSON readers do not round.
create or replace function used_today(of_policy text) returns jsonb language sql as $$
  select coalesce(jsonb_object_agg(key, (value::numeric - coalesce((before_day->>key)::numeric, 0))::text), '{}')
  from totals_at(of_policy, clock() - interval '24 hours') as before_day, jsonb_each_text(totals_at(of_policy, 'infinity'))
$$;
revoke execute on function used_today from public;
