-- Whether an agent is suspended, by itself or with its whole workspace.
create or replace function is_suspended(of_workspace text, of_agent text) returns boolean language plpgsql stable as $$
begin
  return exists (select from suspensions where workspace = of_workspace and coalesce(agent_id, '') in ('', of_agent));
end $$;
revoke execute on function is_suspended from public;
