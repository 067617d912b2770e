-- Returns whether a turn with these requesters may not use a grant, because its route excludes the requester and they
-- gave it. If the turn names nobody, any one person could be its requester.
create or replace function is_barred(givers text[], requesters text[]) returns boolean language sql immutable as $$
  select givers && requesters or (cardinality(givers) = 1 and requesters = '{}')
$$;
revoke execute on function is_barred from public;
