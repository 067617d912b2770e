/** Indexes a manifest's hosts, gates and `allow` entries once, for every request that it decides. */
import { LEARNING_SKILL } from '../acts.js';
import { type AllowedEntry, entryOf, SAFE_METHODS, type Unlisted } from '../gate.js';
import type { Manifest, ManifestSkill } from '../manifest/manifest.js';
import { allowsOnlyReading, type HostPattern, isWildcard, splitPattern } from '../network/hosts.js';
import type { CommittedGate } from '../policies/commitment.js';
import { type Endpoint, endpointsOf } from './endpoints.js';
import { committedUnlistedGate } from './implied-gates.js';
import { buildRoutes, type Routes } from './paths/routes.js';
import { parseTemplate, type Template } from './paths/template.js';
import { type GroupedHost, groupedHostsOf } from './scope.js';

export type AllowEntry = AllowedEntry & { template: Template };

export interface GatedSkill {
  isForLearning: boolean;
  hosts: HostPattern[];
  except: HostPattern[];
  grouped: GroupedHost[];
  free: string[];
  routes: Routes<Endpoint>;
  allow: Routes<AllowEntry>;
  tokenPaths: Routes<{ template: Template }>;
  safeMethods: readonly string[];
  /** One of its gates is on a gRPC method. */
  speaksGrpc: boolean;
  unlistedHeaders: string[];
  unlisted: Unlisted;
  unlistedGate: CommittedGate;
}

interface Index {
  allowed: HostPattern[];
  /** The hosts that the agent's own skills name without a wildcard. */
  named: HostPattern[];
  /** The patterns in `allowed` that permit writes without approval. */
  writable: HostPattern[];
  gatedSkills: GatedSkill[];
}

/** As in `POST /acme.v1.Files/Upload`. */
const GRPC_METHOD = /^POST \/(\w+\.)+[A-Z]\w*\/([A-Z]\w*|\*|\{\w+\})$/;

const indexes = new WeakMap<Manifest, Index>();

export function indexOf(manifest: Manifest): Index {
  return indexes.get(manifest) ?? indexes.set(manifest, buildIndex(manifest)).get(manifest)!;
}

function buildIndex({ hosts, skills, learning }: Manifest): Index {
  const allowed = hosts.map(splitPattern);
  const own = skills.filter(({ follows_host }) => !follows_host).flatMap((skill) => skill.hosts);
  const gatedSkills = skills
    .filter(({ gates, unlisted, token_paths }) => gates.length > 0 || unlisted || token_paths)
    .map((skill) => indexSkill(skill, learning));
  const gated = gatedSkills.flatMap((skill) => skill.hosts);
  return {
    allowed,
    named: own.filter((host) => !isWildcard(host)).map(splitPattern),
    writable: allowed.filter((pattern) => !allowsOnlyReading(pattern, gated)),
    gatedSkills,
  };
}

function indexSkill(skill: ManifestSkill, learning: string | undefined): GatedSkill {
  const allow = skill.allow.map(entryOf);
  return {
    isForLearning: skill.id === LEARNING_SKILL,
    hosts: skill.hosts.map(splitPattern),
    except: (skill.follows_host?.except ?? []).map(splitPattern),
    grouped: groupedHostsOf(skill.host_groups),
    free: skill.free ?? [],
    routes: buildRoutes(endpointsOf(skill.gates)),
    allow: buildRoutes(allow.map((each) => ({ ...each, template: parseTemplate(each.matches) }))),
    tokenPaths: buildRoutes((skill.token_paths ?? []).map((path) => ({ template: parseTemplate(`ANY ${path}`) }))),
    safeMethods: skill.safe_methods ?? SAFE_METHODS,
    speaksGrpc: skill.gates.some(({ gate }) => gate.request_schema ?? GRPC_METHOD.test(gate.matches)),
    unlistedHeaders: (skill.unlisted_headers ?? []).map(plainHeaderName),
    unlisted: skill.unlisted ?? 'allow',
    unlistedGate: committedUnlistedGate(skill, learning),
  };
}

/** CGI-style servers read an underscore in a header's name as a hyphen. */
export function plainHeaderName(name: string): string {
  return name.toLowerCase().replaceAll('_', '-');
}
