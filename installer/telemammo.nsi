; The Windows installer of the station and the workstation. installer/build gives VERSION, RUNTIME and OUT.
; Data folders are in each user's %LOCALAPPDATA%\telemammo. Nothing here touches them.

Target amd64-unicode
!include LogicLib.nsh
!include MUI2.nsh

!define LAUNCHER '-I "$INSTDIR\launcher.py"'
!define MENU "$SMPROGRAMS\telemammo"
!define RUN_KEY "Software\Microsoft\Windows\CurrentVersion\Run"
!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\telemammo"

Name "telemammo ${VERSION}"
OutFile "${OUT}"
InstallDir "$PROGRAMFILES64\telemammo"
InstallDirRegKey HKLM "${UNINSTALL_KEY}" InstallLocation
RequestExecutionLevel admin
ManifestDPIAware true
AllowSkipFiles off

!define MUI_COMPONENTSPAGE_NODESC
!define MUI_COMPONENTSPAGE_TEXT_TOP "A clinic needs the station, and a radiologist the workstation. \
    Cases and settings are kept. Any telemammo window that is open will be closed."
!insertmacro MUI_PAGE_COMPONENTS
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Leaves the launcher's exit status in $0.
!macro Launch command
    nsExec::ExecToLog '"$INSTDIR\runtime\python.exe" ${LAUNCHER} ${command}'
    Pop $0
!macroend

!macro RemoveProgram
    SetShellVarContext all
    ${If} ${FileExists} "$INSTDIR\launcher.py"
        !insertmacro Launch stop
        ; Nothing is removed while Python is in use, so that a failed upgrade leaves the old version whole.
        ClearErrors
        FileOpen $0 "$INSTDIR\runtime\python311.dll" a
        ${If} ${Errors}
        ${AndIf} ${FileExists} "$INSTDIR\runtime\python311.dll"
            Abort "telemammo is still running. Restart the computer, and try again."
        ${EndIf}
        FileClose $0
        nsExec::ExecToLog 'schtasks /Delete /TN telemammo /F'
        Pop $0
        RMDir /r "$INSTDIR\runtime"
    ${EndIf}
    RMDir /r "${MENU}"
    DeleteRegValue HKLM "${RUN_KEY}" telemammo
!macroend

Section "-Program"
    !insertmacro RemoveProgram
    SetOutPath "$INSTDIR"
    File launcher.py telemammo.cmd
    File /oname=LICENSE.txt ../LICENSE
    SetOutPath "$INSTDIR\runtime"
    File /r "${RUNTIME}/*"
    SetOutPath "$INSTDIR"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    CreateDirectory "${MENU}"
    WriteRegStr HKLM "${UNINSTALL_KEY}" DisplayName telemammo
    WriteRegStr HKLM "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKLM "${UNINSTALL_KEY}" InstallLocation "$INSTDIR"
    WriteRegStr HKLM "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
SectionEnd

Section "Station and sender, for a clinic"
    CreateShortcut "${MENU}\telemammo Station.lnk" "$INSTDIR\runtime\pythonw.exe" '${LAUNCHER} station'
    CreateShortcut "${MENU}\Check the clinic.lnk" "$SYSDIR\cmd.exe" '/k telemammo.cmd spoke check'
    WriteRegStr HKLM "${RUN_KEY}" telemammo '"$INSTDIR\runtime\pythonw.exe" ${LAUNCHER} sender'
    !insertmacro Launch add-boot-task
    ${If} $0 != 0
        MessageBox MB_ICONEXCLAMATION "Windows did not take the task that starts the sender at boot. \
            The sender will start when someone signs in." /SD IDOK
        SetErrorLevel 3
    ${EndIf}
SectionEnd

Section "Workstation, for a radiologist"
    CreateShortcut "${MENU}\telemammo Workstation.lnk" "$INSTDIR\runtime\pythonw.exe" '${LAUNCHER} workstation'
SectionEnd

Section "Uninstall"
    !insertmacro RemoveProgram
    Delete "$INSTDIR\launcher.py"
    Delete "$INSTDIR\telemammo.cmd"
    Delete "$INSTDIR\LICENSE.txt"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
    DeleteRegKey HKLM "${UNINSTALL_KEY}"
SectionEnd
