/** A button that guards against accidental clicks, for actions that cannot be undone. */
import { type ComponentProps, type ReactNode, useEffect, useRef, useState } from 'react';

const SETTLE_MS = 500;

function placeOf(element: HTMLElement | null): { position: string; scroll: number } {
  const { x, y } = element?.getBoundingClientRect() ?? { x: 0, y: 0 };
  let scroll = 0;
  for (let outer = element?.parentElement; outer; outer = outer.parentElement)
    scroll += outer.scrollLeft + outer.scrollTop;
  return { position: `${Math.round(x)} ${Math.round(y)}`, scroll };
}

/** Ignores clicks for half a second after it appears or moves. Scrolling is the user's own doing, and does not count. */
export function SteadyButton({ onClick, disabled, ...rest }: ComponentProps<'button'>): ReactNode {
  const button = useRef<HTMLButtonElement>(null);
  const [isSteady, setSteady] = useState(false);

  useEffect(() => {
    let last: ReturnType<typeof placeOf> | undefined;
    let [movedAt, frame] = [0, 0];
    const watch = (now: number): void => {
      const place = placeOf(button.current);
      if (!last || (place.position !== last.position && place.scroll === last.scroll)) movedAt = now;
      last = place;
      setSteady(now - movedAt >= SETTLE_MS);
      frame = requestAnimationFrame(watch);
    };
    frame = requestAnimationFrame(watch);
    return () => cancelAnimationFrame(frame);
  }, []);

  const isReady = isSteady && !disabled;
  return (
    <button
      ref={button}
      type="button"
      aria-disabled={!isReady}
      onClick={(event) => (isReady ? onClick?.(event) : event.preventDefault())}
      {...rest}
    />
  );
}
