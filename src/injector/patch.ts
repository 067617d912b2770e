/** JSON patches that touch what is ours and nothing else. Applied to their own result, they come out empty. */
import { isDeepStrictEqual } from 'node:util';
import type { Injection } from '../config/injection.js';
import { lockContainer } from './egress-lock.js';
import { OUR_CONTAINERS } from './objections.js';
import type { Container, PodSpec } from './pod.js';
import { AGENT_VARIABLES, sidecarContainer, TRUST_MOUNT, volumesFor } from './sidecar.js';

export type Operation = { op: 'add' | 'replace'; path: string; value: unknown } | { op: 'remove'; path: string };

/** Puts each wanted item in the place of every one with its key, or else at the end. */
function upsert<Item>(path: string, items: Item[] | null | undefined, wanted: Item[], key: keyof Item): Operation[] {
  if (!items) return [{ op: 'add', path, value: wanted }];
  return wanted.flatMap((value): Operation[] => {
    if (!items.some((item) => item[key] === value[key])) return [{ op: 'add', path: `${path}/-`, value }];
    return items.flatMap((item, index) =>
      item[key] === value[key] && !isDeepStrictEqual(item, value)
        ? { op: 'replace', path: `${path}/${index}`, value }
        : [],
    );
  });
}

/** Points each container at the sidecar, but for those named in `except`. */
function connect(list: string, containers: Container[], except: string[]): Operation[] {
  return containers.flatMap(({ name, env, volumeMounts }, index) =>
    except.includes(name)
      ? []
      : [
          ...upsert(`/spec/${list}/${index}/env`, env, AGENT_VARIABLES, 'name'),
          ...upsert(`/spec/${list}/${index}/volumeMounts`, volumeMounts, [TRUST_MOUNT], 'mountPath'),
        ],
  );
}

/** Nothing in a pod is believed to mean "injected already", since its author could have written that. */
function lead(existing: PodSpec['initContainers'], ours: Container[]): Operation[] {
  const path = '/spec/initContainers';
  if (!existing) return [{ op: 'add', path, value: ours }];
  // Their resources are kept, or a second invocation would take away the defaults that a LimitRange has added.
  const wanted = ours.map((container) => ({
    ...container,
    resources: existing.find(({ name }) => name === container.name)?.resources ?? container.resources,
  }));
  if (isDeepStrictEqual(existing.slice(0, wanted.length), wanted)) return [];
  const stale = existing.flatMap(({ name }, index) => (OUR_CONTAINERS.includes(name) ? index : []));
  return [
    ...stale.toReversed().map((index): Operation => ({ op: 'remove', path: `${path}/${index}` })),
    ...wanted.map((value, index): Operation => ({ op: 'add', path: `${path}/${index}`, value })),
  ];
}

export function patchForNewPod(spec: PodSpec, injection: Injection): Operation[] {
  return [
    ...upsert('/spec/volumes', spec.volumes, volumesFor(injection), 'name'),
    ...connect('containers', spec.containers, []),
    ...connect('initContainers', spec.initContainers ?? [], OUR_CONTAINERS),
    // Last, because it moves the indexes that the line above uses.
    ...lead(spec.initContainers, [lockContainer(injection.image), sidecarContainer(injection)]),
  ];
}

/** For `kubectl debug`. An ephemeral container that is already there can no longer be changed. */
export function patchForDebugging(spec: PodSpec, old: PodSpec): Operation[] {
  const earlier = (old.ephemeralContainers ?? []).map(({ name }) => name);
  return connect('ephemeralContainers', spec.ephemeralContainers ?? [], earlier);
}
