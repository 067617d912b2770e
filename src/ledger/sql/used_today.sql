-- Returns what a policy's meters have counted in the last 24 hours. The numbers are text, so that JSON parsers do not
-- round them.
create or replace function used_today(of_policy text) returns jsonb language sql as $$
  select coalesce(jsonb_object_agg(key, (value::numeric - coalesce((before_day->>key)::numeric, 0))::text), '{}')
  from totals_before_day(of_policy, clock()) as before_day, jsonb_each_text((newest_record(of_policy)).totals)
$$;
revoke execute on function used_today from public;
