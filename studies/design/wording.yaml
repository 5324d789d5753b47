# Every text that a rater can see. A study may replace any of them. A blank one is not shown.
all:
  language: en
  title: Image study
  consent: >-
    You are invited to take part in a research study on how people and computer programs see images. You will look at
    pictures and answer one short question about each set. It takes about {minutes} minutes.


    - **What is stored:** your answers, how long they took, and the size of your window. If you came through a panel or
    an invitation, its id for you is stored too, so that you can be paid and can resume.

    - **What is published:** answers may be published under a code that does not identify you.

    - **Your choice:** taking part is voluntary. You can stop at any time. You can also withdraw, which erases your
    answers.
  institution: ""
  contact: ""
  agree: I agree to take part
  decline: I do not agree
  declined: You have chosen not to take part. Nothing was stored about you.
  returning_title: This study was already opened on this device
  returning: If that was you, go back to where you left off. If not, please start afresh.
  returning_same: That was me
  returning_new: I am someone else
  screening_title: A few questions first
  screening: Questions marked * need an answer. Please do not write anything that identifies you.
  device_title: This window is too small
  device: >-
    All the pictures have to fit without scrolling. Make the window larger, turn your device, or open your personal
    link on another device.
  device_slow_title: This display is too slow
  device_slow: The pictures have to appear for an exact time. Close other programs and tabs, or use another device.
  check_again: Check again
  give_up: I cannot take part on this device
  give_up_warning: >-
    This ends the study for you, and cannot be undone. Unless you have finished a block, you get no completion code. To
    go on instead, turn your device back or make the window larger.
  give_up_confirm: End the study
  device_fits: Your screen is fine for this study.
  instructions_title: What to do
  timed: The pictures appear for **{seconds} seconds** once you press the space bar or tap Show. Answer when they have gone.
  how_to_answer: Answer by clicking or tapping, or with the keys shown on the buttons.
  start: Start
  answer_yes: "Yes"
  answer_no: "No"
  answer_not_sure: Not sure
  answer_left: Left
  answer_right: Right
  keys: Y N S
  loading: Loading…
  show: Show
  original: Original
  predicted: "Named: {label}"
  nested_example: >-
    **No.** One lies inside the other, but leaves most of it out. If it left out only a little, the answer would be Yes.
  left: Image A
  right: Image B
  position: "{number} of {total}"
  practice_position: Practice {number} of {total}
  instructed: This one shows that you are reading. Please answer **{answer}**.
  right_answer: Correct.
  wrong_answer: The answer is **{answer}**.
  practice_passed: That was the practice. From here on there is no feedback.
  practice_again: Too many answers were wrong, so the practice starts again. This is the last try.
  go_on: Go on
  interrupted: The last display was interrupted, so that question was set aside.
  offline: The connection is down. Your answers are kept, and are sent as soon as it is back.
  unsent: >-
    Answers not sent yet: {count}. Keep this page open until the connection is back, or open your link again on this
    device.
  break_title: Time for a break
  break: That block is done, and your answers are saved. There are more pictures, if you would like to go on.
  finish: Finish here
  wait_title: No pictures are free for the moment
  wait: Other people are working on the last ones, or the study is paused. Please wait a few minutes.
  try_again: Try again
  paused_title: This study is not open right now
  paused: Please try again later. Any answers that you gave are saved.
  closed_title: This study has closed
  closed: It takes no more answers. Thank you for your interest.
  full_title: This study is full
  full: It takes no more people. Thank you for your interest.
  bad_link_title: This link cannot be used
  bad_link: Please open the study again from the place where you found it.
  needs_invitation: This study needs a personal invitation.
  crowded: Many people have just joined from your network. Please try again in ten minutes.
  closing_title: Before you go
  closing: You may leave these blank. Please do not write anything that identifies you.
  closing_required: Questions marked * need an answer. Please do not write anything that identifies you.
  send: Finish
  done_title: Thank you
  done: You are done, and your answers are saved.
  done_unsaved: "You are done. Answers that arrived too late to be saved: {count}. Any others are saved."
  debrief: ""
  ended_screened: This study is looking for other participants, so it ends here for you.
  ended_practice: The practice was not passed, so the study ends here for you.
  ended_device: This device cannot show the study as it has to be shown, so the study ends here for you.
  ended_no_room: The study has no pictures left for you to rate.
  ended_withdrawn: You have withdrawn, and your answers have been erased.
  more: There are more pictures, if you would like to rate them.
  code: Your code
  back_to_panel: Return to the panel
  return_by_hand: There is no code for this. Please go back to Prolific, and return your submission there.
  stop: Stop for now
  resume: Your answers are saved. This personal link brings you back to the same place, on any device.
  own_link: Your personal link
  copy: Copy link
  copied: Copied
  withdraw: Withdraw
  withdraw_warning: Withdrawing erases all your answers and ends the study for you. It cannot be undone.
  withdraw_confirm: Erase my answers
  withdrawing_title: You have not withdrawn yet
  withdrawing: >-
    Your answers are erased as soon as the connection is back. Keep this page open until then, or open your link again
    on this device.
  back: Go back
  broken_title: This page cannot go on
  broken: The answers that you gave are saved. Please reload the page.
  needs_script: This study needs JavaScript. Please turn it on and reload the page.
same_decision:
  question: Do the two decisions rely on the same parts of the image?
  instructions: &two_decisions >-
    A computer program named what is in a photograph, twice. You will see the photograph and two **decisions**: the
    parts that the program relied on each time. Everything else is covered.


    Compare **which parts** are shown. Ignore changes in colour, sharpness, size and angle.
  first_example: "**Yes.** Both show the roof and the door, although their edges differ."
  second_example: "**No.** One shows the house, and the other shows the tree."
  why_yes: Both show the same parts, although they do not look quite alike.
  why_no: One shows large parts of the image that the other does not.
  left: Decision A
  right: Decision B
same_object:
  question: Do both images show the same object?
  instructions: >-
    You will see two images. One may have been blurred, turned, recoloured or changed in some other way.


    Answer Yes if you can recognise **the same object** in both. Answer No if one shows something else, or if you can no
    longer make the object out.
  first_example: "**Yes.** It is the same house, although one image is paler and turned."
  second_example: "**No.** The house can no longer be made out."
  why_yes: It is the same object, although the images do not look quite alike.
  why_no: They do not show the same object.
which_altered:
  question: Which image was altered?
  instructions: >-
    You will see two versions of one image. A computer has altered one of them, and the other is untouched.


    Pick the one that was **altered**. The change is often faint: answer Not sure if you see none.
  first_example: "**Right.** The image on the right has specks on it."
  second_example: "**Left.** The image on the left has been made paler and turned."
  why_yes: That image has a patch of noise on it.
  why_no: That image has a patch of noise on it.
  keys: ← → S
  left: Left
  right: Right
  <<: &stacked
    top: Top
    bottom: Bottom
    answer_top: Top
    answer_bottom: Bottom
rate_pair:
  question: How alike are the parts of the image that the two decisions rely on?
  instructions: *two_decisions
  first_example: "**{positive_end}**, or near it. Both show the roof and the door, although their edges differ."
  second_example: "**{negative_end}.** One shows the house, and the other shows the tree."
  negative_end: Nothing in common
  positive_end: The same parts
  why_yes: Both show the same parts, although they do not look quite alike.
  why_no: They show different parts of the image.
  left: Decision A
  right: Decision B
  <<: &scale
    point_labels: ""
    wrong_answer: A good answer is near **{answer}**.
    next: Next
    how_to_slide: Click or tap a place on the line, or use the arrow keys, and then press Next.
rate_images:
  question: How alike do the two images look?
  instructions: >-
    You will see two images. One may have been blurred, turned, recoloured or changed in some other way.


    Say **how alike they look** to you.
  first_example: "Near **{positive_end}**. One image is only paler and turned."
  second_example: "**{negative_end}.** The house can no longer be made out."
  negative_end: Nothing alike
  positive_end: Exactly alike
  why_yes: They show the same, and differ only a little.
  why_no: They do not show the same thing.
  <<: *scale
rate_decision:
  question: How well does the decision show what identifies the object?
  instructions: >-
    A computer program named what is in a photograph. You will see the photograph and its **decision**: the parts that
    the program relied on. Everything else is covered.


    Say how well those parts show **what identifies the main object**.
  first_example: "**{positive_end}.** The roof and the door show that it is a house."
  second_example: "**{negative_end}.** A piece of sky says nothing about the house."
  negative_end: Not at all
  positive_end: Very well
  why_yes: It shows most of the object.
  why_no: It shows only a scrap in a corner.
  single: Decision
  <<: *scale
preference:
  question: Which decision better shows what identifies the object?
  instructions: >-
    Two computer programs gave a photograph the same name. You will see the photograph and their **decisions**: the
    parts that each relied on. Everything else is covered.


    Pick the one that better shows **what identifies the object**.
  first_example: "**Left.** For a house, the roof and the door say more than a tree."
  second_example: "**Right.** A piece of sky says nothing about the house."
  why_yes: That one shows most of the object, and the other only a scrap.
  why_no: That one shows most of the object, and the other only a scrap.
  answer_not_sure: No preference
  keys: ← → S
  left: Left
  right: Right
  <<: *stacked
region:
  question: Mark the parts that identify the object.
  instructions: >-
    You will see a photograph. Paint over **the parts that tell you what its main object is**, and leave the rest
    unmarked.
  how_to_answer: >-
    Paint with the mouse or a finger. With a keyboard, the arrow keys move the brush, and the space bar puts it down and
    lifts it.
  first_example: "**Good.** The roof and the door tell that it is a house."
  second_example: "**Too much.** The sky and the grass say nothing about it."
  why_yes: The object is in the outlined part.
  why_no: The object is in the outlined part.
  wrong_answer: Most of your marks should lie **{answer}**.
  in_outline: inside the outline
  predicted: "Object: {label}"
  single: Photograph
  small_brush: Small brush
  eraser: Eraser
  undo: Undo
  cannot_tell: I cannot tell
  next: Next
