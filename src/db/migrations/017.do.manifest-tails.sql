-- The tail of a manifest is its skills, gates and rules. Agents that are alike have the same one, so it is stored once.
-- Its id is the hash of its body.
create table manifest_tails (
  id text primary key,
  body text not null,
  -- The hashes of the live commitments in it.
  commitments text[] not null
);

alter table manifests add tail text references manifest_tails;
create index on manifests (tail) where tail is not null;

-- The very bytes that a root is the hash of.
create function manifest_text(of_root text) returns text language sql stable as $$
  select m.body || coalesce(t.body, '') from manifests m left join manifest_tails t on t.id = m.tail where m.root = of_root
$$;
revoke execute on function manifest_text from public;

-- A commitment is stored once too. It holds for an agent while the tail that is named here lists it.
alter table current_manifests add tail text references manifest_tails;

-- Until control next resolves an agent, a tail with no body lists the commitments that it has now.
insert into manifest_tails
select root, '', array(select hash from commitments c where (c.workspace, c.agent_id) = (m.workspace, m.agent_id))
from current_manifests m on conflict do nothing;
update current_manifests set tail = root;
alter table current_manifests alter tail set not null;

delete from commitments where (workspace, hash, agent_id) not in (
  select workspace, hash, min(agent_id) from commitments group by workspace, hash);
alter table commitments drop agent_id, add primary key (workspace, hash);
