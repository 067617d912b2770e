import { type ComponentProps, type ReactNode, useEffect, useRef, useState } from 'react';

const SETTLE_MS = 500;

/** For a press that cannot be taken back. It ignores the half second after it appears or moves on the page. */
export function SteadyButton({ onClick, disabled, ...rest }: ComponentProps<'button'>): ReactNode {
  const button = useRef<HTMLButtonElement>(null);
  const [isSteady, setSteady] = useState(false);

  useEffect(() => {
    let [place, movedAt, frame] = ['', 0, 0];
    const watch = (now: number): void => {
      const { x, y } = button.current?.getBoundingClientRect() ?? { x: 0, y: 0 };
      // Against the page, not the window: scrolling is the person's own doing.
      const here = `${Math.round(x + scrollX)} ${Math.round(y + scrollY)}`;
      if (here !== place) [place, movedAt] = [here, now];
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
