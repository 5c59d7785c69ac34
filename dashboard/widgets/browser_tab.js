// Browser side of a session: tab identity, input tracking, history and connection monitoring.
const HEARTBEAT_TIMEOUT_MS = 5000 // heartbeats come every two seconds
const SAME_GESTURE_MS = 1000 // between two key presses
const INPUT_PAUSE_MS = 150 // longer than a slider takes to report its value
const ADDRESS_INTERVAL_MS = 200 // Safari refuses more than ten changes of address a second

export function render({model}) {
  if (/[?&]bokeh-(session-id|token)=/.test(location.search)) {
    // Such a link would put two people in one session, where each sees the other's uploads.
    const query = [...new URLSearchParams(location.search)].filter(([k]) => !/^bokeh-/.test(k))
    return location.replace(`?${new URLSearchParams(query)}`)
  }
  const createSecret = () => crypto.getRandomValues(new Uint32Array(6)).join("-")
  const secret = (sessionStorage.specrecSecret ??= createSecret())
  model.send_msg({...getAddress(), secret, had_uploads: sessionStorage.specrecUploads == "true"})
  sessionStorage.specrecUploads = false
  model.on("has_uploads", () => (sessionStorage.specrecUploads = model.has_uploads))
  syncHistory(model, trackInputs(model))
  watchConnection(model)
}

// Choices that name uploads are in the history's state, which no link carries.
const getAddress = () => ({link: location.search, private: history.state?.private ?? {}})

// The tab is busy from each input until the server has finished all that follows from it.
function trackInputs(model) {
  let [inputCount, timer] = [0, null]
  const editedWidgets = new Set() // widgets that the visitor has changed since the tab was last idle
  const countInput = () => {
    inputCount++
    setBusy("inputs", true)
    clearTimeout(timer)
    timer = setTimeout(() => model.send_msg({input_count: inputCount}), INPUT_PAUSE_MS)
  }
  for (const type of ["pointerup", "click", "keydown", "input", "change", "drop", "wheel"])
    addEventListener(type, countInput, {capture: true, passive: true})

  // If the server and the visitor change a widget at once, Bokeh leaves each with the other's value.
  // Sending the browser's value again makes them agree. That is done for one widget at a time, when
  // no change is in transit, or two widgets of one setting would exchange their values forever.
  const conflicts = new Map() // the attribute's name, by widget
  const resendConflict = () => {
    const [[widget, attr]] = conflicts
    conflicts.delete(widget)
    widget.setv({[attr]: widget[attr]}, {check_eq: false})
  }
  model.on("processed_inputs", () => {
    if (model.processed_inputs != inputCount) return
    editedWidgets.clear()
    if (!conflicts.size) return setBusy("inputs", false)
    countInput()
    setTimeout(resendConflict)
  })
  model.document.on_change(({attr, model: widget, sync}) => {
    if (attr != "value" && attr != "active") return
    if (sync) {
      editedWidgets.add(widget)
      countInput()
    } else if (editedWidgets.has(widget)) {
      conflicts.set(widget, attr)
    }
  })
  countInput()
  return countInput
}

function syncHistory(model, countInput) {
  // One gesture makes one entry, however many values it passes through.
  let [isNewGesture, lastKey] = [false, {}]
  addEventListener("pointerdown", () => (isNewGesture = true), true)
  addEventListener(
    "keydown",
    (event) => {
      const key = {time: event.timeStamp, target: event.composedPath()[0]}
      isNewGesture ||= key.target != lastKey.target || key.time - lastKey.time > SAME_GESTURE_MS
      lastKey = key
    },
    true,
  )

  let [navigationCount, lastWriteTime, timer] = [0, 0, null]
  const writeAddress = () => {
    setBusy("address", false)
    const {link, private: choices, navigation_count: count} = model.address
    // An address from before the last Back or Forward must not replace that entry.
    if (
      count != navigationCount ||
      JSON.stringify({link, private: choices}) == JSON.stringify(getAddress())
    )
      return
    history[isNewGesture ? "pushState" : "replaceState"]({private: choices}, "", link)
    ;[isNewGesture, lastWriteTime] = [false, performance.now()]
  }
  model.on("address", () => {
    setBusy("address", true)
    clearTimeout(timer)
    timer = setTimeout(writeAddress, lastWriteTime + ADDRESS_INTERVAL_MS - performance.now())
  })
  addEventListener("popstate", () => {
    isNewGesture = false
    model.send_msg({...getAddress(), navigation_count: ++navigationCount})
    countInput()
  })
}

function watchConnection(model) {
  const notice = document.body.appendChild(document.createElement("dialog"))
  notice.className = "connection-lost"
  notice.role = "alertdialog"
  notice.ariaLabel = notice.textContent = "The connection was lost. Reconnecting…"
  notice.oncancel = (event) => event.preventDefault()

  // Time is counted in timer ticks, so that a busy or suspended tab does not count as disconnected.
  let [msSinceHeartbeat, isClosed, successCount] = [0, false, 0]
  model.on("heartbeat", () => {
    msSinceHeartbeat = successCount = 0
    notice.close()
  })
  model.document.on_event("connection_lost", () => {
    isClosed = true
    notice.showModal()
  })
  addEventListener("pageshow", (event) => event.persisted && location.reload())

  const isServerReachable = () =>
    fetch("static/extensions/panel/images/apple-touch-icon.png", {
      method: "HEAD",
      cache: "no-store",
      signal: AbortSignal.timeout(5000),
    }).then(
      (response) => response.ok,
      () => false,
    )

  async function checkConnection() {
    msSinceHeartbeat += 1000
    if (isClosed || msSinceHeartbeat > HEARTBEAT_TIMEOUT_MS) {
      notice.showModal()
      successCount = (await isServerReachable()) ? successCount + 1 : 0
      // An open but slow socket gets five more checks to deliver a heartbeat.
      if (successCount > (isClosed ? 0 : 5)) return location.reload()
    }
    setTimeout(checkConnection, 1000)
  }
  setTimeout(checkConnection, 1000)
}
