// This module shows the pictures for a set time.
// Changes are made inside animation frames and timed by their timestamps.

const FIXATION_MS = 500;
const FRAMES_ALLOWED_LATE = 2;

/**
 * Show the fixation cross, then the pictures. Resolve to the measured exposure and frame times, or to null if the tab
 * was hidden or the pictures stayed too long.
 */
export function expose(durationMs, setPhase) {
  return new Promise((resolve) => {
    const intervals = [];
    let began, shown, previous, request, typical;

    function end(result) {
      cancelAnimationFrame(request);
      document.removeEventListener("visibilitychange", interrupt);
      setPhase(result ? "answer" : "loading");
      resolve(result);
    }
    const interrupt = () => end(null);

    function frame(now) {
      request = requestAnimationFrame(frame);
      began ??= now;
      if (previous !== undefined) intervals.push(now - previous);
      previous = now;
      // The fixation lasts enough frames to measure the display's rate.
      if (shown === undefined) typical = [...intervals].sort((a, b) => a - b)[intervals.length >> 1] ?? 0;
      // Switching half a frame early picks the frame that lies nearest to the target time.
      if (shown === undefined && now - began >= FIXATION_MS - typical / 2) {
        shown = now;
        setPhase("showing");
      } else if (shown !== undefined && now - shown >= durationMs - typical / 2) {
        const onTime = now - shown <= durationMs + FRAMES_ALLOWED_LATE * typical;
        end(onTime ? { exposure_ms: round(now - shown), frame_ms: round(typical) } : null);
      }
    }

    if (document.hidden) return interrupt();
    document.addEventListener("visibilitychange", interrupt);
    setPhase("fixation");
    request = requestAnimationFrame(frame);
  });
}

const round = (ms) => Math.round(ms * 10) / 10;
