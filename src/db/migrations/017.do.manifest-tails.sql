-- The tail of a manifest is its skills, gates and rules. Agents that are alike have the same one, so it is stored once.
-- Its id is the hash of its body.
create table manifest_tails (
  id text primary key,
  body text not null
);

alter table manifests add tail text references manifest_tails;
create index on manifests (tail) where tail is not null;

-- The very bytes that a root is the hash of.
create function manifest_text(of_root text) returns text language sql stable as $$
  select m.body || coalesce(t.body, '') from manifests m left join manifest_tails t on t.id = m.tail where m.root = of_root
$$;
revoke execute on function manifest_text from public;

-- Commitments are all in the tail, so they too are stored once. An agent has those of the tail that is named here.
-- Until control next resolves the agent, its name stands in for that id.
alter table current_manifests add tail text;
update current_manifests set tail = agent_id;
alter table current_manifests alter tail set not null;
alter table commitments rename agent_id to tail;
