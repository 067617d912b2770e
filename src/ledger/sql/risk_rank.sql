-- Returns a risk level as a number, so that two levels can be compared.
create or replace function risk_rank(risk text) returns integer language sql immutable as $$
  select array_position(array['low', 'medium', 'high'], risk)
$$;
revoke execute on function risk_rank from public;
