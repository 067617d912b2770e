/** Finds the gates that apply to a request from its host, method and path, before its body is read. */
import { type After, type Gate, SAFE_METHODS, type Unlisted, type When } from '../gate.js';
import type { Manifest } from '../manifest/manifest.js';
import { allows, guards, type HostPattern, type Origin, splitPattern } from '../network/hosts.js';
import type { CommittedGate } from '../policies/commitment.js';
import { ambiguous, Refusal } from '../refusal.js';
import { NO_BODY } from '../request/body.js';
import { readQuery } from '../request/formats/form.js';
import { contentTypeOf } from '../request/formats/index.js';
import { onlyQueries } from '../request/formats/graphql.js';
import { isGrpcCall, isProtobufLabel, isStandardRead } from '../request/grpc-head.js';
import type { RequestHead } from '../request/head.js';
import { couldOverrideInBody, overrideInHead, rejectOverridesInHead } from '../request/overrides.js';
import { type Endpoint, isUnread } from './endpoints.js';
import { reachGate, writeGate } from './implied-gates.js';
import { type AllowEntry, type GatedSkill, indexOf, plainHeaderName } from './manifest-index.js';
import { readingsOf } from './paths/readings.js';
import { findRoutes } from './paths/routes.js';
import { type ExactPath, matchExactly, type Template } from './paths/template.js';
import { isBeingLearned, isNewHost } from './reach.js';
import { fieldInHost, fitsBody, fitsOnly, groupsAt, hasBody, hasValues, isOnHost } from './scope.js';
import { allowsUpgrade, ungatedUpgrade } from './streams.js';
import { firstDifference, selectorsOf } from './when.js';

/** The gates that a request's head matches. */
export interface GateMatch {
  /** The gates on the host itself, which apply whatever the request contains. */
  host: CommittedGate[];
  /** The skills that have gates on the request's method and path. */
  skills: SkillMatch[];
  /** Set for a write that a closed skill neither gates nor allows. */
  unlisted: CommittedGate | undefined;
  /**
   * Set for a POST to a path that is gated for another method. A `_method` field in its body could turn it into that
   * method.
   */
  overridable: boolean;
  /** Set if an `allow` entry lets the request pass only after another. `settleAfter` must then decide that. */
  after?: ({ earlier: After } & Pick<SkillMatch, 'unlisted' | 'unlistedGate'>)[];
  /** Set if an `allow` entry lets the request pass because its body is labelled as JSON. It must then be JSON. */
  isJson?: true;
  /** Set in a learning run, where an unlisted write's approval also says what format its body has. */
  learns?: true;
  /** Set for a gRPC call whose client keeps it open. At most its first message is read. */
  isOpenStream?: true;
  /** Set by the proxy if it gives the gates the outline of a large upload, in place of the body. */
  isOutline?: true;
  /** Set by the proxy if the gates read a body unpacked, and these compressed bytes go upstream. */
  packed?: Uint8Array;
}

export interface SkillMatch {
  endpoints: { endpoint: Endpoint; path: ExactPath }[];
  /** What happens to an operation that matches none of those gates and is not in `allowed`. */
  unlisted: Unlisted;
  allowed: When[];
  unlistedGate: CommittedGate;
  /** Set for an upgrade that `allow` does not cover. It is refused unless one of the gates turns out to apply. */
  needsGate: boolean;
}

/**
 * Finds every gate that any server could route this request to. Rejects the request unless it has the exact form of
 * each.
 */
export function matchGates(manifest: Manifest, head: RequestHead): GateMatch {
  const index = indexOf(manifest);
  const isHere = (pattern: HostPattern): boolean => guards(pattern, head.origin);
  const skills = gatedSkillsAt(manifest, head.origin);
  const match: GateMatch = { host: [], skills: [], unlisted: undefined, overridable: false };
  if (manifest.learning !== undefined) match.learns = true;

  // A TCP host may have gates on other ports. They have no request to read here.
  if (skills.length > 0 && head.method !== 'CONNECT') {
    rejectOverridesInHead(head);
    const readings = readingsOf(head.path);
    if (skills.some(({ tokenPaths }) => findRoutes(tokenPaths, readings).length > 0))
      requireNoCredential(manifest, head);
    for (const skill of skills) addSkill(match, skill, head, readings);
  }

  if (isNewHost(manifest, head.origin)) match.host.push(reachGate(manifest, head.origin));
  const namesHost = ({ hosts, isForLearning }: GatedSkill): boolean =>
    !isForLearning && hosts.some((host) => host.name !== '*' && isHere(host));
  const isWritable =
    index.writable.some((pattern) => allows(pattern, head.origin)) ||
    skills.some(namesHost) ||
    match.unlisted !== undefined ||
    isBeingLearned(manifest, head.origin);
  if (!isWritable && mayWrite(head)) match.host.push(writeGate(head.origin));
  return match;
}

export function gatedSkillsAt(manifest: Manifest, origin: Origin): GatedSkill[] {
  const isHere = (pattern: HostPattern): boolean => guards(pattern, origin);
  return indexOf(manifest).gatedSkills.filter(({ hosts, except }) => hosts.some(isHere) && !except.some(isHere));
}

/** With a token, the agent could call the API without the proxy. So no approval lets it trade a credential for one. */
function requireNoCredential({ credentials = [] }: Manifest, { origin }: RequestHead): void {
  const held = credentials.find(({ hosts }) => hosts.some((host) => allows(splitPattern(host), origin)));
  if (!held) return;
  const what = `this path would trade the credential "${held.name}" for a token, which the agent may not hold`;
  const advice = 'Call the API with any token, since the proxy replaces it';
  throw new Refusal('operation_not_allowed', `Not sent: ${what}. ${advice}.`);
}

/** A tunnel or an upgrade can carry anything, and a method override can turn a GET into any other method. */
function mayWrite(head: RequestHead): boolean {
  return !SAFE_METHODS.some((method) => method === head.method) || !!head.upgrade || overrideInHead(head) !== undefined;
}

function addSkill(match: GateMatch, skill: GatedSkill, head: RequestHead, readings: string[][]): void {
  const isPlain = !skill.unlistedHeaders.some((name) => head.headers.some(([sent]) => plainHeaderName(sent) === name));
  const here = groupsAt(skill.grouped, head.origin);
  const listed = findRoutes(skill.allow, readings).filter(
    (entry) => isPlain && isOnHost(entry, here) && lists(entry, head, skill),
  );
  const isAllowed = listed.some(({ when }) => !when);
  if (head.upgrade && skill.isForLearning) {
    match.unlisted ??= skill.unlistedGate;
    return;
  }
  const needsGate = head.upgrade !== undefined && !isAllowed;

  const onPath = findRoutes(skill.routes, readings).filter((each) => isOnHost(each, here) && mayCover(each, head));
  // Servers answer HEAD by running the GET handler, with all its side effects. Connect can call a gRPC method by GET.
  const forMethod = onPath.filter(
    ({ template, schema }) =>
      acceptsMethod(template, head.method) ||
      (head.method === 'HEAD' && template.method === 'GET') ||
      schema !== undefined,
  );
  // A gate with `when` may turn out not to apply, so a fallback does not yield to it.
  const isNamed = isAllowed || forMethod.some(({ isFallback, hasWhen }) => !isFallback && !hasWhen);
  const covering = forMethod.filter(({ isFallback }) => !(isFallback && isNamed));
  if (needsGate && covering.length === 0) throw ungatedUpgrade(head);
  // A closed skill gates every method that it does not allow, so an override could turn an allowed POST into a gated
  // method.
  const isOpenForPostAlone =
    isAllowed && skill.unlisted !== 'allow' && listed.every(({ template }) => template.method !== 'ANY');
  const isUnreadPost = covering.some(({ template, formats }) => template.method === 'POST' && isUnread(formats));
  // No server looks for `_method` in protobuf, and the body of a gRPC call may never end.
  if (head.method === 'POST' && !(isGrpcCall(head) && isProtobufLabel(contentTypeOf(head.headers)))) {
    match.overridable ||=
      forMethod.length < onPath.length || ((isOpenForPostAlone || isUnreadPost) && couldOverrideInBody(head));
  }

  // Any other API might ignore the path and the label, and act on the body.
  const method = skill.speaksGrpc && isStandardRead(head) ? 'GET' : head.method;
  const unlisted = isAllowed || (isPlain && skill.safeMethods.includes(method)) ? 'allow' : skill.unlisted;
  const earlier = listed.every(({ when, after }) => when ?? after) && listed.find(({ after }) => after)?.after;
  if (earlier) (match.after ??= []).push({ earlier, unlisted: skill.unlisted, unlistedGate: skill.unlistedGate });
  if (listed.length > 0 && listed.every(({ body }) => body === 'json')) match.isJson = true;
  const allowed = listed.flatMap(({ when }) => (when ? [when] : []));
  if (covering.length > 0) {
    const endpoints = covering.map((endpoint) => {
      const path = exactPath(endpoint, head);
      const inHost = fieldInHost(endpoint, here, head.origin);
      if (inHost) path.parameters.set(...inHost);
      return { endpoint, path };
    });
    match.skills.push({ endpoints, unlisted, allowed, unlistedGate: skill.unlistedGate, needsGate });
  } else if ((unlisted !== 'allow' && !isAllowedByHead(allowed, head)) || mayMutateByQuery(onPath, head)) {
    if (skill.unlisted === 'refuse') throw notListed(skill.unlistedGate.gate);
    match.unlisted ??= skill.unlistedGate;
  }
}

/** An entry must fit however a server reads the path, so the path needs its exact form unless the entry is `/*`. */
function lists({ template, only, after, body }: AllowEntry, head: RequestHead, { free }: GatedSkill): boolean {
  const isAnyPath = template.open && template.segments.length === 0;
  if (!acceptsMethod(template, head.method) || !(isAnyPath || matchExactly(template, head.path))) return false;
  if (head.upgrade && !allowsUpgrade(template, head)) return false;
  if (!fitsBody(body, head) || (after && !hasValues(only ?? {}, head))) return false;
  return !only || fitsOnly(only, head, only.has && free);
}

/** A gate with `only` leaves a request that is merely like its own to be unlisted, where another gate rejects it. */
function mayCover({ template, only, query }: Endpoint, head: RequestHead): boolean {
  return !only || (fitsOnly(only, head, query.free) && matchExactly(template, head.path) !== undefined);
}

/** With no gate to say how a body is read, `when` can allow only a request that has none. */
function isAllowedByHead(allowed: When[], { query, headers }: RequestHead): boolean {
  if (allowed.length === 0 || hasBody(headers)) return false;
  const selector = selectorsOf(readQuery(query), headers)(NO_BODY);
  return allowed.some((when) => firstDifference(when, selector) === undefined);
}

function mayMutateByQuery(onPath: Endpoint[], { query, method }: RequestHead): boolean {
  const isGraphql = onPath.some(({ formats }) => formats.includes('graphql'));
  return isGraphql && query !== '' && method !== 'OPTIONS' && !onlyQueries(query);
}

export function notListed({ skill_id }: Gate): Refusal {
  const what = `the skill "${skill_id}" refuses writes that it does not list`;
  return new Refusal('operation_not_allowed', `Not sent: ${what}. An operator can give this one a gate, or allow it.`);
}

function acceptsMethod(template: Template, method: string): boolean {
  return template.method === 'ANY' || template.method === method;
}

function exactPath({ matches, template }: Endpoint, head: RequestHead): ExactPath {
  const near = `a server could take this for the gated operation ${matches}`;
  if (!acceptsMethod(template, head.method)) throw ambiguous('method_override', `${near}. Use that method.`);
  const path = matchExactly(template, head.path);
  if (!path) throw ambiguous('path_form', `${near}. Write the path exactly in that form.`);
  return path;
}
